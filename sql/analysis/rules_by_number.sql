-- The text and the main figures of the $rules with these numbers in one $population.
SELECT rule_no, condition, actions, genotype, quality, experience, mark, effect
FROM rules
WHERE population_id = $population AND rule_no IN (SELECT unnest($rules::BIGINT[]))
