-- Each experiment with its runs, learners and environments, the latest first.
SELECT
    experiment, count(*) AS runs, count(*) FILTER (status = 'finished') AS finished,
    list_sort(list_distinct(list(learner))) AS learners,
    list_sort(list_distinct(list(environment))) AS environments
FROM runs
WHERE experiment NOTNULL
GROUP BY experiment
ORDER BY max(run_id) DESC
