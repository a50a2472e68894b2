-- Paired-effector rules with one condition and one phenotype become the highest ranked of them.
-- That is the one that a greedy choice takes, so the policy stays as it is.
-- 'same condition and phenotype': rule {subsumer} has the same condition and phenotype
SELECT
    rule_no,
    rule_no = keeper AS kept,
    if(kept, 'took copies', 'same condition and phenotype') AS reason,
    if(kept, NULL, keeper) AS subsumer,
    least(total, 2 ** 31)::BIGINT AS numerosity  -- the most that a rule can have
FROM (
    SELECT rule_no, arg_max(rule_no, (reward, -rule_no)) OVER alike AS keeper, sum(numerosity) OVER alike AS total
    FROM source
    WINDOW alike AS (PARTITION BY condition, phenotype)
    QUALIFY count(*) OVER alike > 1
)
