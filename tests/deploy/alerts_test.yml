# For `promtool test rules`. Each case lists every alert that is firing, so it also shows that no other is.
rule_files: [../../deploy/helm/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: healthy workers, one of them without a cache, raise nothing
    interval: 1m
    input_series:
      - &worker {series: 'modstream_partitions{job="modstream-worker", instance="a"}', values: 3x240}
      - {series: 'modstream_lag{job="modstream-worker", instance="a"}', values: 0x50 9000 9000 9000 100x180}
      - {series: 'modstream_lag_seconds{job="modstream-worker", instance="a"}', values: 0x50 90 90 90 0x180}
      - {series: 'modstream_stalled_seconds{job="modstream-worker", instance="a"}', values: 0x50 45 0x180}
      - {series: 'modstream_deleted_unread_total{job="modstream-worker", instance="a"}', values: 0x240}
      - {series: 'modstream_dead_letters_total{job="modstream-worker", instance="a"}', values: 0x240}
      - &allowed {series: 'modstream_posts_total{job="modstream-worker", decision="allow"}', values: 0+950x240}
      - {series: 'modstream_posts_total{job="modstream-worker", decision="review"}', values: 0+50x120 6070+70x120}
      - {series: 'modstream_cache_configured{job="modstream-worker", instance="a"}', values: 1x240}
      - {series: 'modstream_cache_up{job="modstream-worker", instance="a"}', values: 1x50 0 0 1x180}
      - {series: 'modstream_cache_configured{job="modstream-worker", instance="b"}', values: 0x240}
      - {series: 'modstream_cache_up{job="modstream-worker", instance="b"}', values: 0x240}
      - {series: 'modstream_release_behind{job="modstream-worker", instance="a"}', values: 0x50 1 0x180}
      - {series: 'modstream_policy_refused{job="modstream-worker", instance="a"}', values: 0x240}
      - {series: 'modstream_model_info{job="modstream-worker", instance="a", model="old"}', values: 1x55 stale}
      - {series: 'modstream_model_info{job="modstream-worker", instance="b", model="new"}', values: _x50 1x180}
    promql_expr_test:
      - &never {expr: 'count_over_time(ALERTS{alertstate="firing"}[4h])', eval_time: 220m, exp_samples: []}

  - name: a few more flags on little traffic are chance
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_posts_total{job="modstream-worker", decision="allow"}', values: 0+10x240}
      - {series: 'modstream_posts_total{job="modstream-worker", decision="review"}', values: 0x120 1+1x120}
    promql_expr_test: [*never]

  - name: the last worker goes
    interval: 1m
    input_series:
      - {series: 'modstream_partitions{job="modstream-worker", instance="a"}', values: 3x5 stale}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="ModstreamNoWorkers"}', value: 1}]

  - name: a worker stalls again after each restart
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_stalled_seconds{job="modstream-worker", instance="a"}', values: 0 60 5 65 5 65 5 65 5}
    promql_expr_test:
      - {expr: *firing, eval_time: 8m, exp_samples: [{labels: '{alertname="ModstreamNoProgress"}', value: 1}]}

  - name: lag grows, and then a backlog drains
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_lag{job="modstream-worker", instance="a"}', values: 0+1000x30 30000-1000x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="ModstreamLagGrowing"}', value: 1}]}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: posts wait for two minutes
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_lag_seconds{job="modstream-worker", instance="a"}', values: 120x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="ModstreamPostsLate"}', value: 1}]}

  - name: a worker that has run for long loses records and meets bad ones
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_deleted_unread_total{job="modstream-worker", instance="a"}', values: 0x90 40x150}
      - {series: 'modstream_dead_letters_total{job="modstream-worker", instance="a"}', values: 0x90 1x150}
    promql_expr_test:
      - expr: *firing
        eval_time: 92m
        exp_samples: &lost_and_dead
          - {labels: '{alertname="ModstreamRecordsLost"}', value: 1}
          - {labels: '{alertname="ModstreamDeadLetters"}', value: 1}
      - {expr: *firing, eval_time: 160m, exp_samples: []}

  - name: a new worker does so before its first scrape
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_deleted_unread_total{job="modstream-worker", instance="a"}', values: 40x90}
      - {series: 'modstream_dead_letters_total{job="modstream-worker", instance="a"}', values: 1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: *lost_and_dead}
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: a raid
    interval: 1m
    input_series:
      - *worker
      - *allowed
      - {series: 'modstream_posts_total{job="modstream-worker", decision="review"}', values: 0+50x120 6300+300x120}
    promql_expr_test:
      - &shifted
        expr: *firing
        eval_time: 145m
        exp_samples: [{labels: '{alertname="ModstreamFlagRateShifted"}', value: 1}]

  - name: a model that flags nothing
    interval: 1m
    input_series:
      - *worker
      - *allowed
      - {series: 'modstream_posts_total{job="modstream-worker", decision="review"}', values: 0+50x120 6000x120}
    promql_expr_test: [*shifted]

  - name: Redis goes away
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_cache_configured{job="modstream-worker", instance="a"}', values: 1x10}
      - {series: 'modstream_cache_up{job="modstream-worker", instance="a"}', values: 1 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="ModstreamCacheDown"}', value: 1}]}

  - name: one worker refuses a release that the other serves
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_release_behind{job="modstream-worker", instance="a"}', values: 1x20}
      - {series: 'modstream_model_info{job="modstream-worker", instance="a", model="old"}', values: 1x20}
      - {series: 'modstream_model_info{job="modstream-worker", instance="b", model="new"}', values: 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="ModstreamReleaseRefused"}', value: 1}]}
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="ModstreamReleaseRefused"}', value: 1}
          - {labels: '{alertname="ModstreamMixedModels"}', value: 1}

  - name: serve is given a bad policy
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_policy_refused{job="modstream-serve", instance="s"}', values: 0 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: [{labels: '{alertname="ModstreamPolicyRefused"}', value: 1}]}

  - name: the trainer is gone
    interval: 1m
    input_series:
      - *worker
      - {series: 'up{job="modstream-trainer", instance="t"}', values: 1 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="ModstreamProcessDown"}', value: 1}]}

  - name: the trainer loses its store, refuses a model, and later fails a round
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_trainer_collecting{job="modstream-trainer"}', values: 0x15 1x60}
      - {series: 'modstream_trainer_rounds_total{job="modstream-trainer", decision="refused"}', values: 0x16 1x60}
      - {series: 'modstream_trainer_rounds_total{job="modstream-trainer", decision="failed"}', values: 0x40 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 11m, exp_samples: &failing [{labels: '{alertname="ModstreamTrainerFailing"}', value: 1}]}
      - {expr: *firing, eval_time: 35m, exp_samples: []}
      - {expr: *firing, eval_time: 55m, exp_samples: *failing}

  - name: the review page fills up, and then loses posts
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_review_full{job="modstream-review"}', values: 1x90 0x10}
      - {series: 'modstream_review_deleted_unread_total{job="modstream-review"}', values: 0x90 7x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="ModstreamReviewQueueFull"}', value: 1}]}
      - {expr: *firing, eval_time: 95m, exp_samples: [{labels: '{alertname="ModstreamFlaggedPostsLost"}', value: 1}]}

  - name: serve turns away one burst, and later a steady share
    interval: 1m
    input_series:
      - *worker
      - {series: 'modstream_http_requests_total{job="modstream-serve", status="429"}', values: 0 50x30 60+10x20}
    promql_expr_test:
      - {<<: *never, eval_time: 30m}
      - {expr: *firing, eval_time: 45m, exp_samples: [{labels: '{alertname="ModstreamServeOverloaded"}', value: 1}]}
