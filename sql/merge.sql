-- Paired-effector rules of $populations with one condition and one phenotype become the highest ranked of them.
-- That is the one a greedy choice takes, so the policy stays as it is.
SELECT
    population_id, rule_no,
    rule_no = keeper AS kept,
    if(kept, 'took copies', 'same condition and phenotype') AS reason,
    if(kept, NULL, keeper) AS subsumer,
    if(kept, least(total, 2 ** 31), NULL)::BIGINT AS numerosity
FROM (
    SELECT
        population_id, rule_no,
        arg_max(rule_no, (reward, -rule_no)) OVER alike AS keeper,
        sum(numerosity) OVER alike AS total
    FROM rule
    WHERE population_id IN (SELECT unnest($populations::INTEGER[]))
    WINDOW alike AS (PARTITION BY population_id, condition_text, phenotype(genotype))
    QUALIFY count(*) OVER alike > 1
)
ORDER BY population_id, rule_no
