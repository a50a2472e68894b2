"""The shipped environments for Gymnasium. Importing this module registers them.

import alcs_db.gym
env = gymnasium.make("alcs/Maze4-v0", slip=0.25)
"""

from alcs_db.environments.gymnasium.phenotype_actions import PhenotypeActions as PhenotypeActions
from alcs_db.environments.gymnasium.to_gymnasium import register

register()
