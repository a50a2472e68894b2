-- Store the metrics in `incoming`. A figure that has been measured again replaces the old one.
DELETE FROM metric USING incoming
WHERE metric.run_id = incoming.run_id AND metric.name = incoming.name
    AND metric.label IS NOT DISTINCT FROM incoming.label AND metric.trial IS NOT DISTINCT FROM incoming.trial;

INSERT INTO metric BY NAME FROM incoming;
