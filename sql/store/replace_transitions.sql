-- Store the transitions in `incoming`. A run's counts always come whole, so they replace all that it had.
DELETE FROM transition WHERE run_id IN (SELECT run_id FROM incoming);

INSERT INTO transition BY NAME FROM incoming;
