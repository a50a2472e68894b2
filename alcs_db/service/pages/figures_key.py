"""How to read a population's rules and their figures, which depends on its learner's parameters."""

from alcs_db.rules.population import Population

_POLICY = (
    "The first rule that matches decides. Usage is a rule's share of the decisions, and loss is how far the expected "
    "return falls without it."
)
_SUPPORT = "Support counts the steps of the log at which the rule decides, and the log acted as it does."
_PAIRED = (
    "Reward ranks the rules that match one perception: the one in use has 0. Advantage is how much better a rule's "
    "trials turned out than that one's. Experience counts those trials, and numerosity its copies."
)
_ANTICIPATORY = (
    "Where its condition holds, a rule takes its action, and expects what is listed after it to change. All else stays "
    "as it is. Quality is how often a rule's expectation has lately come true. Experience counts the steps that it "
    "learned from, and numerosity its copies."
)
_ONE_REWARD = "Reward is the return that it expects, and fitness is quality times reward."
_TWO_REWARDS = (
    "A BEACS rule keeps two estimates of the return that it expects: its reward and a second one, reward_b. Fitness is "
    "quality times the higher of the two, so it can exceed the reward. The longer a sequence is, the nearer to the "
    "lower one it counts."
)


def _fitness(rules: Population) -> str:
    sentences = [_TWO_REWARDS if rules.double_rewards else _ONE_REWARD]
    if rules.settings.divide_negative:
        sentences.append("A negative return is divided by quality instead, so that a poor rule never gains by it.")
    return " ".join(sentences)


def _choice(rules: Population) -> str:
    candidates = "the rules that match" if rules.settings.consider_all else "the matching rules that expect a change"
    score = "fitness weighed by numerosity" if rules.settings.weigh_numerosity else "fitness"
    return f"Of {candidates}, the one with the highest {score} is chosen."


def how_to_read(rules: Population) -> list[str]:
    """In paragraphs."""
    if rules.is_policy:
        return [f"{_POLICY} {_SUPPORT}" if rules.has_support else _POLICY]
    if rules.paired:
        return [_PAIRED]
    return [_ANTICIPATORY, f"{_fitness(rules)} {_choice(rules)}"]
