-- The finished runs that users' own loops added to an $experiment. Unlike a grid's, they have no planned trials.
SELECT run
FROM runs JOIN populations USING (run)
WHERE runs.experiment = $experiment AND planned_trials IS NULL AND status = 'finished' AND label = 'final'
