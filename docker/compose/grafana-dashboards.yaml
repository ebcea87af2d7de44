apiVersion: 1
providers:
  - name: walpost
    options:
      path: /dashboards
