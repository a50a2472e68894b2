-- The rules that at least $runs of the runs behind $populations have. Each is given by its most experienced
-- copy, with its quality and rewards averaged over all copies.
SELECT
    arg_max(population_id, (experience, -population_id, -rule_no)) AS population_id,
    arg_max(rule_no, (experience, -population_id, -rule_no)) AS rule_no,
    least(avg(quality ORDER BY population_id, rule_no), 1) AS quality,
    avg(reward ORDER BY population_id, rule_no) AS reward,
    avg(immediate_reward ORDER BY population_id, rule_no) AS immediate_reward,
    avg(reward_b ORDER BY population_id, rule_no) AS reward_b
FROM rule_shapes($populations::INTEGER[])
GROUP BY shape
HAVING count(DISTINCT run_id) >= $runs
ORDER BY 1, 2
