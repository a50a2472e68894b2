-- What each compaction that was given a $rule made of it. $parts is the population that first had the rule.
SELECT p.label, p.method, p.settings, v.kept IS NOT false AS kept, v.reason, v.subsumer
FROM population AS p
SEMI JOIN rule AS r ON r.population_id = p.source_id AND r.rule_no = $rule
LEFT JOIN verdict AS v ON v.population_id = p.population_id AND v.rule_no = $rule
WHERE p.parts_id = $parts
ORDER BY p.population_id
