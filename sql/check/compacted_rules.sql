-- Those of $compactions whose rules are not their source's, as their verdicts leave them.
-- A source's rule is hashed once for all of them, apart from the four figures that a verdict can change.
WITH
    compaction AS (
        SELECT population_id, source_id, run_id, label FROM population WHERE population_id IN $compactions
    ),
    hashed AS NOT MATERIALIZED (
        SELECT
            population_id, rule_no, reward, immediate_reward, reward_b, numerosity,
            hash(*COLUMNS(* EXCLUDE (population_id, reward, immediate_reward, reward_b, numerosity))) AS unchanged_hash
        FROM rule
    ),
    expected AS (
        SELECT
            compaction.population_id,
            sum(hash(
                unchanged_hash, coalesce(v.reward, r.reward), coalesce(v.immediate_reward, r.immediate_reward),
                coalesce(v.reward_b, r.reward_b), coalesce(v.numerosity, r.numerosity)
            )) AS digest
        FROM compaction
        JOIN (FROM hashed WHERE population_id IN (SELECT source_id FROM compaction)) AS r
            ON r.population_id = compaction.source_id
        LEFT JOIN (FROM verdict WHERE population_id IN $compactions) AS v
            ON v.population_id = compaction.population_id AND v.rule_no = r.rule_no
        WHERE v.kept IS NOT false
        GROUP BY ALL
    ),
    stored AS (
        SELECT population_id, sum(hash(unchanged_hash, reward, immediate_reward, reward_b, numerosity)) AS digest
        FROM hashed WHERE population_id IN $compactions GROUP BY ALL
    )
SELECT name || ':' || label, 'its rules are not those that its verdicts leave'
FROM compaction
JOIN run USING (run_id)
LEFT JOIN expected USING (population_id)
LEFT JOIN stored USING (population_id)
WHERE expected.digest IS DISTINCT FROM stored.digest
ORDER BY population_id
