# Every selector names its job. The chart puts its own release's jobs in their place.
groups:
  - name: modstream
    rules:
      - alert: ModstreamNoWorkers
        expr: absent(modstream_partitions{job="modstream-worker"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so no post is being moderated.
          description: Read the last line that a worker logged. Posts wait in Kafka until retention removes them.

      - alert: ModstreamNoProgress
        # Over a window, because liveness restarts a stalled worker and so resets the gauge.
        expr: max by (job) (max_over_time(modstream_stalled_seconds{job="modstream-worker"}[3m])) > 30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker has posts waiting and delivers none.
          description: Check the brokers and that the output topics take writes, then restart the worker.

      - alert: ModstreamLagGrowing
        expr: |
          sum by (job) (modstream_lag{job="modstream-worker"})
            > 1000 + sum by (job) (modstream_lag{job="modstream-worker"} offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Posts have been arriving faster than they are labelled for 10 minutes.
          description: Add workers. If there is already one a partition, add partitions first.

      - alert: ModstreamPostsLate
        expr: max by (job) (modstream_lag_seconds{job="modstream-worker"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Posts wait more than a minute for their label.
          description: Add workers. If only one partition lags, spread the input's keys more evenly.

      - alert: ModstreamRecordsLost
        # A worker finds the loss as it starts, so the counter may be above zero when it is first scraped.
        expr: |
          sum by (job) (
            increase(modstream_deleted_unread_total{job="modstream-worker"}[1h]) > 0
            or (modstream_deleted_unread_total{job="modstream-worker"} > 0
              unless modstream_deleted_unread_total{job="modstream-worker"} offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: Retention removed posts before they were moderated.
          description: The workers' logs give the offsets. Send those posts again, and keep the input for longer.

      - alert: ModstreamDeadLetters
        expr: |
          sum by (job) (
            increase(modstream_dead_letters_total{job="modstream-worker"}[1h]) > 0
            or (modstream_dead_letters_total{job="modstream-worker"} > 0
              unless modstream_dead_letters_total{job="modstream-worker"} offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: Some records could not be read, so nobody has moderated them.
          description: See why with `modstream tail dead`, mend the field settings, and run `modstream redrive`.

      - record: job:modstream_posts:increase15m
        expr: sum by (job) (increase(modstream_posts_total{job="modstream-worker"}[15m]))
      - record: job:modstream_flagged:increase15m
        expr: sum by (job) (increase(modstream_posts_total{job="modstream-worker", decision=~"review|block"}[15m]))
      # What the last 15 minutes would have flagged at the share of the day before them.
      - record: job:modstream_flagged:expected15m
        expr: |
          job:modstream_posts:increase15m{job="modstream-worker"}
            * sum_over_time(job:modstream_flagged:increase15m{job="modstream-worker"}[1d] offset 15m)
            / sum_over_time(job:modstream_posts:increase15m{job="modstream-worker"}[1d] offset 15m)
      - alert: ModstreamFlagRateShifted
        # The 20 keeps chance from raising it where there are few posts.
        expr: |
          job:modstream_flagged:increase15m{job="modstream-worker"}
            > 20 + 2 * job:modstream_flagged:expected15m{job="modstream-worker"}
          or job:modstream_flagged:expected15m{job="modstream-worker"}
            > 20 + 2 * job:modstream_flagged:increase15m{job="modstream-worker"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The share of posts that are flagged is twice or half what it was over the last day.
          description: Look for a raid with `modstream tail flagged`. If the model or policy just changed, roll it back.

      - alert: ModstreamCacheDown
        expr: |
          count by (job) (
            modstream_cache_configured{job=~"modstream-(worker|serve)"}
              > modstream_cache_up{job=~"modstream-(worker|serve)"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis does not answer. Labels are the same, but a spam wave will cost more cores.
          description: Bring Redis back. It may come back empty, and nothing else needs a restart.

      - alert: ModstreamReleaseRefused
        expr: count by (job) (modstream_release_behind{job=~"modstream-(worker|serve)"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The current release is damaged or out of reach, so an older model still serves.
          description: The log says why. Mend access to the model store, or run `modstream model rollback`.

      - alert: ModstreamMixedModels
        expr: count by (job) (count by (job, model) (modstream_model_info{job=~"modstream-(worker|serve)"})) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Replicas serve different models, so a post's label depends on which one gets it.
          description: Finish the rollout, or find the replica that has `model` pinned or refused a release.

      - alert: ModstreamPolicyRefused
        expr: count by (job) (modstream_policy_refused{job=~"modstream-(worker|serve)"} == 1)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The policy file has a fault. The last good one is in use, and a new replica cannot start.
          description: The log names the key at fault. Mend the file; no restart is needed.

      - alert: ModstreamProcessDown
        expr: count by (job) (up{job=~"modstream-(worker|trainer|serve|review)"} == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A process does not answer on its port.
          description: Read the last line that it logged.

      - alert: ModstreamTrainerFailing
        expr: |
          max by (job) (modstream_trainer_collecting{job="modstream-trainer"}) == 0
          or sum by (job) (increase(modstream_trainer_rounds_total{job="modstream-trainer", decision="failed"}[1h])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The trainer cannot store feedback, or a round has failed. The workers are not affected.
          description: Its log says why. Mend it before the feedback topic's retention runs out.

      - alert: ModstreamReviewQueueFull
        expr: max by (job) (modstream_review_full{job="modstream-review"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The review page has no room, so moderators see no new posts.
          description: Raise `review_megabytes` before retention removes those posts from Kafka.

      - alert: ModstreamFlaggedPostsLost
        expr: |
          sum by (job) (
            increase(modstream_review_deleted_unread_total{job="modstream-review"}[1h]) > 0
            or (modstream_review_deleted_unread_total{job="modstream-review"} > 0
              unless modstream_review_deleted_unread_total{job="modstream-review"} offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: Retention removed flagged posts before they reached the review page.
          description: Label that period again with a new `group` and a `start` time, and keep the topic for longer.

      - alert: ModstreamServeOverloaded
        expr: sum by (job) (rate(modstream_http_requests_total{job="modstream-serve", status="429"}[5m])) > 0
        for: 6m
        labels: {severity: warning}
        annotations:
          summary: The HTTP service is turning requests away.
          description: Add replicas of `serve`.
