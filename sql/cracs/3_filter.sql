-- CRACS, step 3: the filter. `filtered` is the reason, or null for a rule that passes.
CREATE OR REPLACE TEMP TABLE judged AS
SELECT
    (row_number() OVER ())::INTEGER AS id,
    -- Only rules of one population with the same actions can subsume each other.
    (dense_rank() OVER (ORDER BY population_id, actions))::INTEGER AS action_group,
    * EXCLUDE (actions, theta_r, theta_exp),
    quality > theta_r AS reliable,
    CASE
        WHEN len(actions) > 1 AND experience < theta_exp THEN 'inexperienced'
        WHEN len(actions) > 1 AND experience = theta_exp AND chosen('as_published') THEN 'inexperienced'
        WHEN len(actions) > 1 AND effect_symbols = 0 THEN 'no change'
        WHEN quality <= theta_r AND chosen('drop_unreliable') THEN 'unreliable'
    END AS filtered
FROM masked;
