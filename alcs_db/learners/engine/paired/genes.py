"""Action genes: how they are set, varied and turned into an action. A gene holds its number of votes for 1."""

from alcs_db.learners.engine.acs.ga import two_cuts
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import BINARY, PAIRED, SYMBOL, Memory
from alcs_db.learners.engine.random import below, uniform

_SPLIT = 1  # the gene ?, whose two effectors disagree
_BOTH = 2  # the gene 1, both of whose effectors vote for 1


@kernel
def express(m: Memory, slot: int) -> None:
    """Work out a rule's phenotype from its genes."""
    for channel in range(m.genes.shape[1]):
        votes = most_votes = 0
        for gene in m.genes[slot, channel]:
            base = 2 if m.settings.encoding == BINARY else 1
            votes, most_votes = base * votes + int(gene), base * most_votes + _BOTH
        m.vote_shares[slot, channel] = votes / most_votes


@inlined
def same_phenotype(m: Memory, a: int, b: int) -> bool:
    for channel in range(m.vote_shares.shape[1]):
        if m.vote_shares[a, channel] != m.vote_shares[b, channel]:
            return False
    return True


@kernel
def randomness(m: Memory, slot: int) -> float:
    """How much a rule leaves to chance. It is 0 for a deterministic rule, and highest at even votes."""
    total = 0.0
    for share in m.vote_shares[slot]:
        total += share * (1 - share)
    return total


@kernel
def same_genotype(m: Memory, a: int, b: int) -> bool:
    for channel in range(m.genes.shape[1]):
        for gene in range(m.genes.shape[2]):
            if m.genes[a, channel, gene] != m.genes[b, channel, gene]:
                return False
    return True


@inlined
def _bit_of(action: int, channel: int, channels: int) -> int:
    """A channel's bit of an action's number. The first channel has the highest."""
    return action >> (channels - 1 - channel) & 1


@kernel
def set_action(m: Memory, slot: int, action: int) -> None:
    """Make every effector vote for one action."""
    channels = m.genes.shape[1]
    for channel in range(channels):
        for gene in range(m.genes.shape[2]):
            m.genes[slot, channel, gene] = _BOTH * _bit_of(action, channel, channels)


@kernel
def copy_genes(m: Memory, slot: int, source: int) -> None:
    for channel in range(m.genes.shape[1]):
        for gene in range(m.genes.shape[2]):
            m.genes[slot, channel, gene] = m.genes[source, channel, gene]


@kernel
def mutate_genes(m: Memory, slot: int) -> None:
    """Vary a child's genes. Every encoding gets `mutations` changes on average, however many genes it has."""
    settings = m.settings
    if settings.encoding == SYMBOL:
        if uniform(m) < settings.mutations:
            set_action(m, slot, below(m, settings.actions))
        return
    rate = settings.mutations / (m.genes.shape[1] * m.genes.shape[2])
    for channel in range(m.genes.shape[1]):
        genes = m.genes[slot, channel]
        for position in range(len(genes)):
            if uniform(m) < rate:
                if settings.encoding == PAIRED:
                    genes[position] = _BOTH * below(m, 2) if genes[position] == _SPLIT else _SPLIT
                else:
                    genes[position] = _BOTH - genes[position]


@kernel
def swap_genes(m: Memory, a: int, b: int) -> None:
    """Swap two children's genes between two random points. A single symbol has no parts to swap."""
    per_channel = m.genes.shape[2]
    total = 0 if m.settings.encoding == SYMBOL else m.genes.shape[1] * per_channel
    start, end = two_cuts(m, total)
    for position in range(start, min(end, total)):
        channel, gene = divmod(position, per_channel)
        m.genes[a, channel, gene], m.genes[b, channel, gene] = m.genes[b, channel, gene], m.genes[a, channel, gene]


@kernel
def resolve(m: Memory, slot: int) -> int:
    """Draw an action from a rule's votes."""
    cumulative_weights, channels, total = m.per_action[0], m.vote_shares.shape[1], 0.0
    for action in range(len(cumulative_weights)):
        weight = 1.0
        for channel in range(channels):
            share = m.vote_shares[slot, channel]
            if m.settings.majority and share != 0.5:
                share = 1.0 if share > 0.5 else 0.0
            weight *= share if _bit_of(action, channel, channels) else 1 - share
        total += weight
        cumulative_weights[action] = total
    if total == 0:
        return below(m, len(cumulative_weights))
    drawn, action = uniform(m) * total, 0
    while action < len(cumulative_weights) - 1 and cumulative_weights[action] <= drawn:
        action += 1
    return action
