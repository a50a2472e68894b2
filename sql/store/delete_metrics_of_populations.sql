-- Delete what was measured of the $populations. A metric names its population by its run and label.
DELETE FROM metric USING population
WHERE metric.run_id = population.run_id AND metric.label = population.label
    AND population_id IN (SELECT unnest($populations::INTEGER[]))
