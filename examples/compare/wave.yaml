# A small wave: a Job of three pods.
version: 2
config: {trackedObjects: {batch/v1.Job: {trackLifecycle: true}}}
events:
- ts: 1767250800
  deleted_objs: []
  applied_objs:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: wave, namespace: default}
    spec:
      parallelism: 3
      completions: 3
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: app, image: "app:1", resources: {requests: {cpu: 500m, memory: 2Gi}}}
index: {batch/v1.Job: {default/wave: 0}}
pod_lifecycles:
- {gvk: batch/v1.Job, name: default/wave, hash: 0, runs: [Finished: [1767250800, 1767251400]]}
...
