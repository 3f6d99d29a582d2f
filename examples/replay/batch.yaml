# Two pods of a batch system whose Jobs were not recorded. Each ran for half an hour.
version: 2
config:
  trackedObjects:
    v1.Pod: {trackLifecycle: true}
events:
  - ts: 1750000000
    applied_objs:
      - apiVersion: v1
        kind: Pod
        metadata:
          name: train
          namespace: ml
          ownerReferences:
            - {apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}
        spec:
          nodeName: ip-10-0-3-17
          restartPolicy: Never
          containers:
            - {name: main, image: trainer:4, resources: {requests: {cpu: "6", memory: 16Gi}}}
      - apiVersion: v1
        kind: Pod
        metadata:
          name: report
          namespace: ml
          ownerReferences:
            - {apiVersion: batch/v1, kind: Job, name: report, uid: "2", controller: true}
        spec:
          nodeName: ip-10-0-3-52
          restartPolicy: Never
          containers:
            - {name: main, image: reporter:2, resources: {requests: {cpu: "2", memory: 4Gi}}}
    deleted_objs: []
index:
  v1.Pod: {ml/train: 0, ml/report: 0}
pod_lifecycles:
  - {gvk: v1.Pod, name: ml/train, hash: 0, runs: [{Finished: [1750000000, 1750001800]}]}
  - {gvk: v1.Pod, name: ml/report, hash: 0, runs: [{Finished: [1750000000, 1750001800]}]}
