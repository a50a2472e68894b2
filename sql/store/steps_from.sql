-- The steps that the run with this $uuid met in training: from any of the $perceptions, or all if that is null.
SELECT perception, action, next_perception, count
FROM transition JOIN run USING (run_id)
WHERE uuid = $uuid AND held_out IS NOT true
    AND ($perceptions::VARCHAR[][] IS NULL OR perception IN $perceptions::VARCHAR[][])
