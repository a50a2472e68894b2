-- What each population of the run $run has of the rule with the identity $rule, which was born at the step $born.
WITH own AS (
    SELECT r.* FROM rule AS r JOIN population USING (population_id) JOIN run USING (run_id)
    WHERE name = $run AND rule_id = $rule AND born_step IS NOT DISTINCT FROM $born::BIGINT
)
SELECT
    p.label, learned.trial,
    CASE
        WHEN own.rule_no IS NULL AND p.source_id IS NULL THEN 'deleted'
        WHEN own.rule_no IS NULL THEN 'removed: ' || verdict.reason
        WHEN p.source_id IS NULL THEN 'alive'
        ELSE 'kept'
    END AS fate,
    own.rule_no, own.quality, own.reward, own.experience, own.numerosity, own.condition_text AS condition
FROM population AS p
JOIN run USING (run_id)
JOIN population AS learned ON learned.population_id = p.parts_id
LEFT JOIN own ON own.population_id = p.population_id
LEFT JOIN own AS before ON before.population_id = p.source_id
LEFT JOIN verdict ON verdict.population_id = p.population_id AND verdict.rule_no = before.rule_no
WHERE name = $run AND p.learner IS DISTINCT FROM 'policy'
    AND p.population_id >= (SELECT min(population_id) FROM own)
    AND (p.source_id IS NULL OR before.rule_no IS NOT NULL)
-- Once it is deleted, the later checkpoints have nothing to add.
QUALIFY fate <> 'deleted' OR p.population_id = min(p.population_id) OVER (PARTITION BY fate)
ORDER BY p.parts_id, p.population_id
