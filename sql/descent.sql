-- The rule with the identity $rule in the run $run, its parent, that one's parent, and so on as far as any is known.
-- Each is shown as $population has it, or else as its source has, or as it was last stored, or as it was deleted.
WITH RECURSIVE
    known AS MATERIALIZED (
        SELECT DISTINCT ON (rule_id) *
        FROM (
            SELECT
                rule_id, born_trial, operator, parent_id, second_parent_id, label, rule_no,
                condition_text AS condition, array_to_string(actions, ' ') AS actions, genotype, effect_text AS effect,
                population_id = $population AS asked, population_id = $source AS source,
                source_id IS NULL AS learned, population_id
            FROM rule JOIN population USING (population_id) JOIN run USING (run_id)
            WHERE name = $run
            UNION ALL BY NAME
            FROM ancestors WHERE run = $run
        )
        WHERE rule_id <= $rule
        ORDER BY rule_id, asked DESC NULLS LAST, source DESC, learned DESC, population_id DESC
    ),
    line AS (
        SELECT 0 AS generation, rule_id, parent_id FROM known WHERE rule_id = $rule
        UNION ALL
        SELECT generation + 1, parent.rule_id, parent.parent_id
        FROM line JOIN known AS parent ON parent.rule_id = line.parent_id AND parent.rule_id < line.rule_id
    )
SELECT
    generation, rule_id, born_trial, operator, line.parent_id, second_parent_id, label, rule_no,
    condition, actions, genotype, effect
FROM line JOIN known USING (rule_id)
ORDER BY generation
