"""Looking up the words in which a population's rules are read out."""

from collections.abc import Mapping

from alcs_db.environments.bins import UNCUT
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.gymnasium.documented import documented_symbols
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.words import Words


def words_for(population: Population) -> Words:
    """The population's own names, with those that its environment gives to symbols. No user's code is run."""
    spec = population.environment
    builtin = make_environment(spec) if spec and is_builtin(spec) else None
    symbol_names: Mapping[int, Mapping[str, str]] = {}
    if builtin:
        symbol_names = dict.fromkeys(range(population.attributes), builtin.symbol_names)
    elif spec:
        symbol_names = documented_symbols(spec)
    bins = spec.bins if spec and spec.bins else []
    return Words(
        attribute_names=population.attribute_names or [f"attribute {n}" for n in range(population.attributes)],
        action_names=population.action_names or (),
        symbol_names=symbol_names,
        in_maze=maze_of(builtin) is not None,
        has_bins=bool(bins),
        unspoken=(WILDCARD, UNCUT) if [] in bins else (WILDCARD,),
    )
