-- The fate and the figures of one rule in each population of the $run, from the first that has it.
-- The rule has the identity $rule, and was born at the step $born.
WITH stored_rule AS (
    SELECT r.* FROM rule AS r JOIN population USING (population_id) JOIN run USING (run_id)
    WHERE name = $run AND rule_id = $rule AND born_step IS NOT DISTINCT FROM $born::BIGINT
)
SELECT
    p.label, learned.trial,
    CASE
        WHEN stored_rule.rule_no IS NULL AND p.source_id IS NULL THEN 'deleted'
        WHEN stored_rule.rule_no IS NULL THEN 'removed: ' || verdict.reason
        WHEN p.source_id IS NULL THEN 'alive'
        ELSE 'kept'
    END AS fate,
    stored_rule.rule_no, stored_rule.quality, stored_rule.reward, stored_rule.experience, stored_rule.numerosity,
    stored_rule.condition_text AS condition
FROM population AS p
JOIN run USING (run_id)
JOIN population AS learned ON learned.population_id = p.parts_id
LEFT JOIN stored_rule ON stored_rule.population_id = p.population_id
LEFT JOIN stored_rule AS in_source ON in_source.population_id = p.source_id
LEFT JOIN verdict ON verdict.population_id = p.population_id AND verdict.rule_no = in_source.rule_no
WHERE name = $run AND p.learner IS DISTINCT FROM 'policy'
    AND p.population_id >= (SELECT min(population_id) FROM stored_rule)
    AND (p.source_id IS NULL OR in_source.rule_no IS NOT NULL)
-- Once the rule is deleted, the later checkpoints have nothing to add.
QUALIFY fate <> 'deleted' OR p.population_id = min(p.population_id) OVER (PARTITION BY fate)
ORDER BY p.parts_id, p.population_id
