# `held` waits behind a gate for five minutes. `huge` asks for more than any node has.
version: 2
config:
  trackedObjects:
    v1.Pod: {}
events:
  - ts: 1750000000
    applied_objs:
      - apiVersion: v1
        kind: Pod
        metadata: {name: held, namespace: shop}
        spec:
          schedulingGates:
            - name: example.com/quota
          containers:
            - {name: app, image: app:1, resources: {requests: {cpu: "1", memory: 1Gi}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: huge, namespace: shop}
        spec:
          containers:
            - {name: app, image: app:1, resources: {requests: {cpu: "64", memory: 1Gi}}}
    deleted_objs: []
  - ts: 1750000300
    applied_objs:
      - apiVersion: v1
        kind: Pod
        metadata: {name: held, namespace: shop}
        spec:
          containers:
            - {name: app, image: app:1, resources: {requests: {cpu: "1", memory: 1Gi}}}
    deleted_objs: []
index:
  v1.Pod: {shop/held: 0, shop/huge: 0}
pod_lifecycles: []
