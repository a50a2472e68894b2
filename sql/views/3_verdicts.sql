-- What compactions did to rules.

-- Each rule that a compaction removed, as its source has it, with the reason.
CREATE OR REPLACE VIEW removals AS
SELECT
    run.name AS run, p.label, v.rule_no, v.reason, v.subsumer,
    r.condition_text AS condition,
    array_to_string(r.actions, ' ') AS actions,
    r.effect_text AS effect,
    r.quality, r.experience, p.population_id,
    r.rule_id, r.born_trial, r.born_step, r.operator, r.parent_id, r.second_parent_id
FROM verdict AS v
JOIN population AS p USING (population_id)
JOIN run USING (run_id)
JOIN rule AS r ON r.population_id = p.source_id AND r.rule_no = v.rule_no
WHERE NOT v.kept;

-- Why a rule stayed, for the methods that say.
CREATE OR REPLACE VIEW retentions AS
SELECT run.name AS run, p.label, v.rule_no, v.reason, p.population_id
FROM verdict AS v
JOIN population AS p USING (population_id)
JOIN run USING (run_id)
WHERE v.kept;
