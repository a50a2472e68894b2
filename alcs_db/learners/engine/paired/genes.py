"""Action genes: how they are set, varied and turned into an action. A gene holds its votes for 1."""

from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import BINARY, PAIRED, SYMBOL, Memory
from alcs_db.learners.engine.random import below, uniform


@kernel
def express(m: Memory, slot: int) -> None:
    """Work out a rule's phenotype from its genes."""
    for channel in range(m.genes.shape[1]):
        votes = most = 0
        for gene in m.genes[slot, channel]:
            base = 2 if m.settings.encoding == BINARY else 1
            votes, most = base * votes + int(gene), base * most + 2
        m.vote_shares[slot, channel] = votes / most


@inlined
def same_phenotype(m: Memory, a: int, b: int) -> bool:
    for channel in range(m.vote_shares.shape[1]):
        if m.vote_shares[a, channel] != m.vote_shares[b, channel]:
            return False
    return True


@kernel
def randomness(m: Memory, slot: int) -> float:
    """0 for a deterministic rule, and highest at even votes."""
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


@kernel
def set_action(m: Memory, slot: int, action: int) -> None:
    """Make every effector vote for one action."""
    channels = m.genes.shape[1]
    for channel in range(channels):
        for gene in range(m.genes.shape[2]):
            m.genes[slot, channel, gene] = 2 * (action >> (channels - 1 - channel) & 1)


@kernel
def copy_genes(m: Memory, slot: int, source: int) -> None:
    for channel in range(m.genes.shape[1]):
        for gene in range(m.genes.shape[2]):
            m.genes[slot, channel, gene] = m.genes[source, channel, gene]


@kernel
def mutate_genes(m: Memory, slot: int) -> None:
    """Every encoding gets `mutations` changes a child on average, however many genes it has."""
    settings = m.settings
    if settings.encoding == SYMBOL:
        if uniform(m) < settings.mutations:
            set_action(m, slot, below(m, settings.actions))
        return
    rate = settings.mutations / (m.genes.shape[1] * m.genes.shape[2])
    for channel in range(m.genes.shape[1]):
        genes = m.genes[slot, channel]
        for at in range(len(genes)):
            if uniform(m) < rate:
                if settings.encoding == PAIRED:
                    genes[at] = 2 * below(m, 2) if genes[at] == 1 else 1
                else:
                    genes[at] = 2 - genes[at]


@kernel
def swap_genes(m: Memory, a: int, b: int) -> None:
    """Two-point crossover. A single symbol has no parts to swap."""
    per_channel = m.genes.shape[2]
    total = 0 if m.settings.encoding == SYMBOL else m.genes.shape[1] * per_channel
    cut, other_cut = below(m, total + 1), below(m, total)
    other_cut += other_cut >= cut
    for position in range(min(cut, other_cut), min(max(cut, other_cut), total)):
        channel, gene = divmod(position, per_channel)
        m.genes[a, channel, gene], m.genes[b, channel, gene] = m.genes[b, channel, gene], m.genes[a, channel, gene]


@kernel
def resolve(m: Memory, slot: int) -> int:
    """Draw an action from a rule's votes."""
    weights, channels, total = m.per_action[0], m.vote_shares.shape[1], 0.0
    for action in range(len(weights)):
        weight = 1.0
        for channel in range(channels):
            share = m.vote_shares[slot, channel]
            if m.settings.majority and share != 0.5:
                share = 1.0 if share > 0.5 else 0.0
            weight *= share if action >> (channels - 1 - channel) & 1 else 1 - share
        total += weight
        weights[action] = total
    if total == 0:
        return below(m, len(weights))
    drawn, action = uniform(m) * total, 0
    while action < len(weights) - 1 and weights[action] <= drawn:
        action += 1
    return action
