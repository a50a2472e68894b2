-- The learning curves of the $runs: a row for each run and metric, with its trials and values in order.
-- Only the $metrics are given, or all if that is null. A metric with a label is a population's, and no part of a curve.
SELECT run, name AS metric, list(trial ORDER BY trial) AS trials, list(value ORDER BY trial) AS "values"
FROM metrics
WHERE label IS NULL AND trial IS NOT NULL AND run IN (SELECT unnest($runs::VARCHAR[]))
    AND ($metrics::VARCHAR[] IS NULL OR list_contains($metrics::VARCHAR[], name))
GROUP BY run, name
