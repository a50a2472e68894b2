-- CRACS, step 7: each removed rule with its reason and subsumer, and each kept rule whose rewards change.
WITH
    subsumption AS (
        SELECT general, specific FROM candidate ANTI JOIN not_included USING (general, specific)
    ),
    -- Of rules that subsume each other, the best one stays.
    subsumed AS (
        SELECT DISTINCT pair.specific AS id
        FROM subsumption AS pair
        JOIN judged AS g ON g.id = pair.general
        JOIN judged AS s ON s.id = pair.specific
        LEFT JOIN subsumption AS back ON back.general = pair.specific AND back.specific = pair.general
        WHERE back.general IS NULL OR (g.quality, g.experience, -g.rule_no) > (s.quality, s.experience, -s.rule_no)
    ),
    fate AS (
        SELECT judged.*, coalesce(filtered, if(subsumed.id IS NULL, NULL, 'subsumed')) AS reason
        FROM judged LEFT JOIN subsumed USING (id)
    ),
    -- A kept subsumer always exists, except as published, where it may be a filtered rule.
    credited AS (
        SELECT
            specific AS id,
            arg_min(g.rule_no, (g.reason IS NOT NULL, g.condition_symbols, -g.quality, g.rule_no)) AS subsumer
        FROM subsumption JOIN fate AS g ON g.id = general
        GROUP BY specific
    ),
    removal AS (
        SELECT population_id, rule_no, reason, subsumer
        FROM fate LEFT JOIN credited USING (id)
        WHERE reason IS NOT NULL
    ),
    pooled AS (
        SELECT population_id, rule_no, subsumer FROM removal WHERE subsumer IS NOT NULL
        UNION
        SELECT population_id, subsumer, subsumer FROM removal WHERE subsumer IS NOT NULL
    ),
    -- The sums are ordered so that the result is the same to the last bit on any number of threads.
    transferred AS (
        SELECT
            population_id, subsumer AS rule_no,
            sum(experience * reward ORDER BY rule.rule_no) / sum(experience) AS reward,
            sum(experience * immediate_reward ORDER BY rule.rule_no) / sum(experience) AS immediate_reward,
            sum(experience * reward_b ORDER BY rule.rule_no) / sum(experience) AS reward_b
        FROM pooled JOIN rule USING (population_id, rule_no)
        WHERE chosen('transfer_rewards')
        GROUP BY population_id, subsumer
        HAVING sum(experience) > 0
    )
SELECT *, false AS kept FROM removal
UNION ALL BY NAME
SELECT *, true AS kept, 'took rewards' AS reason FROM transferred ANTI JOIN removal USING (population_id, rule_no)
ORDER BY population_id, rule_no
