-- CRACS, step 3: the filter. `filtered` is the reason, or null for a rule that passes.

-- Only rules of one population with the same actions can subsume each other.
CREATE OR REPLACE TEMP TABLE action_groups AS
SELECT population_id, actions, min(rowid)::INTEGER AS action_group FROM masked GROUP BY ALL;

CREATE OR REPLACE TEMP TABLE judged AS
SELECT
    masked.rowid::INTEGER AS id,
    * EXCLUDE (actions, theta_r, theta_exp),
    quality > theta_r AS reliable,
    CASE
        WHEN len(actions) > 1 AND experience < theta_exp THEN 'inexperienced'
        WHEN len(actions) > 1 AND experience = theta_exp AND chosen('as_published') THEN 'inexperienced'
        WHEN len(actions) > 1 AND effect_symbols = 0 THEN 'no change'
        WHEN quality <= theta_r AND chosen('drop_unreliable') THEN 'unreliable'
    END AS filtered
FROM masked JOIN action_groups USING (population_id, actions);
