-- Which of the $labels of each of the $runs lack their metrics, or lack play although the run is $playable.
SELECT run, list(label ORDER BY population_id) AS labels
FROM populations
WHERE run IN (SELECT unnest($runs::VARCHAR[])) AND list_contains($labels, label)
    AND (reliable IS NULL OR (frozen_steps IS NULL AND run IN (SELECT unnest($playable::VARCHAR[]))))
GROUP BY run
ORDER BY min(population_id)
