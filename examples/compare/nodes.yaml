# Three nodes of 8 CPUs: one nearly full, one half full and one nearly empty.
apiVersion: v1
kind: Node
metadata: {name: full, labels: {kubernetes.io/hostname: full}}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: resident-full, namespace: default}
spec:
  nodeName: full
  containers:
  - {name: app, image: "app:1", resources: {requests: {cpu: "6", memory: 24Gi}}}
---
apiVersion: v1
kind: Node
metadata: {name: half, labels: {kubernetes.io/hostname: half}}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: resident-half, namespace: default}
spec:
  nodeName: half
  containers:
  - {name: app, image: "app:1", resources: {requests: {cpu: "4", memory: 16Gi}}}
---
apiVersion: v1
kind: Node
metadata: {name: empty, labels: {kubernetes.io/hostname: empty}}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: resident-empty, namespace: default}
spec:
  nodeName: empty
  containers:
  - {name: app, image: "app:1", resources: {requests: {cpu: "1", memory: 4Gi}}}
