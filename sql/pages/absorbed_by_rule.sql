-- The rules that a $rule absorbed in each compaction. $parts is the population that first had the rule.
SELECT rule_no, label AS compaction
FROM verdict JOIN population USING (population_id)
WHERE parts_id = $parts AND subsumer = $rule AND rule_no <> $rule
ORDER BY population_id, rule_no
