# Submits the nightly build to a Flink session cluster, waits for it, and then collects garbage.
# Set the image, the buckets, the targets and the JobManager's address.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fleetc-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # Only status 3 is worth another try: 1 means failed models, and 2 a wrong command line.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: fleetc, operator: In, values: [1, 2]}
      template:
        spec:
          restartPolicy: Never
          # It needs the same access to the buckets as the TaskManagers have.
          serviceAccountName: fleetc
          containers:
            - name: fleetc
              image: fleetc
              env:
                - name: RUN
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
                - {name: AWS_REGION, value: eu-west-1}
              # With --no-wait the pod ends at submission. `fleetc status OUTPUT --run-id RUN`
              # later gives the status that the build would have given.
              command: [bash, -c]
              args:
                - |
                  fleetc build --repository s3://models --output s3://artifacts \
                    --targets x86-64-v3,arm64 --run-id "$RUN" \
                    --runner=FlinkRunner --flinkMaster=flink-jobmanager:8081 --parallelism=32
                  status=$?
                  if ((status <= 1)); then fleetc gc s3://artifacts; fi
                  exit $status
              resources:
                requests: {cpu: 500m, memory: 2560Mi}
