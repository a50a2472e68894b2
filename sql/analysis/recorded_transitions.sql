-- The transitions that a $run learned from, or else those that it $held_out.
SELECT transition.* EXCLUDE (run_id)
FROM transition JOIN run USING (run_id)
WHERE name = $run AND (held_out IS true) = $held_out
ORDER BY perception, action, next_perception
