# A Kubernetes trace. Its last line, "...", shows that it is whole.
version: 2
config:
  trackedObjects: {}
events:
- ts: 1000
  applied_objs:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gra
      namespace: shop
      annotations:
        day: '2025-06-01'
        'yes': 'y'
    spec:
      containers:
      - name: a
        image: a:1
        resources:
          requests:
            cpu: '1'
  deleted_objs: []
- ts: 1100
  applied_objs: []
  deleted_objs: []
index:
  v1.Pod:
    shop/gra: 0
pod_lifecycles:
- gvk: v1.Pod
  name: shop/gra
  hash: 18446744073709551615
  runs:
  - Finished:
    - 1000
    - 1030
...
