-- CRACS, step 1: choose the populations, and the thresholds for each. Set these variables first:
--   populations        a list of population_id
--   theta_r, theta_exp unset for those that each population was trained with
--   as_published, drop_unreliable, transfer_rewards   unset for false

-- Whether one of the last three options is on.
CREATE OR REPLACE TEMP MACRO chosen(option) AS coalesce(getvariable(option), false);

CREATE OR REPLACE TEMP TABLE batch AS
SELECT
    population_id,
    parts_id,
    coalesce(getvariable('theta_r'), theta_r) AS theta_r,
    coalesce(getvariable('theta_exp'), theta_exp) AS theta_exp
FROM population
WHERE list_contains(getvariable('populations'), population_id);
