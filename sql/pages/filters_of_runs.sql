-- The number of runs, and the values by which the list of runs can be filtered.
SELECT
    count(*) AS runs,
    list_sort(list_distinct(list(learner))) AS learner,
    list_sort(list_distinct(list(environment))) AS environment,
    list_sort(list_distinct(list(experiment))) AS experiment,
    list_sort(list_distinct(flatten(list(tags)))) AS tag
FROM runs
