-- What follows a $rule of a $population through its run, and where the run's first rules came from.
SELECT rule_id, born_step, origin
FROM rule JOIN population USING (population_id) JOIN run USING (run_id)
WHERE population_id = $population AND rule_no = $rule
