# kubectl create secret generic walpost --from-file=password=PASSWORD_FILE
# kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - walpost.yaml
# Its name carries a hash, so a changed config rolls the pods.
configMapGenerator:
  - name: walpost
    files:
      - orders-outbox.json
      - worker.properties
images:
  - name: walpost
    newName: registry.example/walpost  # Where you pushed the image.
    newTag: 0.1.0
