-- The rule with the identity $rule in the $run, its parent, its grandparent, and so on as far as any is known.
-- Each is shown from the first of these that has it: the $population, its $source, the latest population that was
-- learned, the latest compaction, and the deleted ancestors.
WITH RECURSIVE
    known AS MATERIALIZED (
        SELECT DISTINCT ON (rule_id) *
        FROM (
            SELECT
                rule_id, born_trial, operator, parent_id, second_parent_id, label, rule_no,
                condition_text AS condition, array_to_string(actions, ' ') AS actions, genotype, effect_text AS effect,
                population_id = $population AS in_population, population_id = $source AS in_source,
                source_id IS NULL AS is_learned, population_id
            FROM rule JOIN population USING (population_id) JOIN run USING (run_id)
            WHERE name = $run
            UNION ALL BY NAME
            FROM ancestors WHERE run = $run
        )
        WHERE rule_id <= $rule
        ORDER BY rule_id, in_population DESC NULLS LAST, in_source DESC, is_learned DESC, population_id DESC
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
