-- Those of $compactions whose rules are not their source's, as their verdicts leave them.
-- A source's rule is hashed once for all of them, apart from the four figures that a verdict can change.
WITH
    made AS (SELECT population_id, source_id, run_id, label FROM population WHERE population_id IN $compactions),
    hashed AS NOT MATERIALIZED (
        SELECT
            population_id, rule_no, reward, immediate_reward, reward_b, numerosity,
            hash(*COLUMNS(* EXCLUDE (population_id, reward, immediate_reward, reward_b, numerosity))) AS rest
        FROM rule
    ),
    due AS (
        SELECT
            made.population_id,
            sum(hash(
                rest, coalesce(v.reward, r.reward), coalesce(v.immediate_reward, r.immediate_reward),
                coalesce(v.reward_b, r.reward_b), coalesce(v.numerosity, r.numerosity)
            )) AS digest
        FROM made
        JOIN (FROM hashed WHERE population_id IN (SELECT source_id FROM made)) AS r ON r.population_id = made.source_id
        LEFT JOIN (FROM verdict WHERE population_id IN $compactions) AS v
            ON v.population_id = made.population_id AND v.rule_no = r.rule_no
        WHERE v.kept IS NOT false
        GROUP BY ALL
    ),
    held AS (
        SELECT population_id, sum(hash(rest, reward, immediate_reward, reward_b, numerosity)) AS digest
        FROM hashed WHERE population_id IN $compactions GROUP BY ALL
    )
SELECT name || ':' || label, 'its rules are not those that its verdicts leave'
FROM made JOIN run USING (run_id) LEFT JOIN due USING (population_id) LEFT JOIN held USING (population_id)
WHERE due.digest IS DISTINCT FROM held.digest
ORDER BY population_id
