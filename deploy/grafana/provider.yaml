apiVersion: 1
providers:
  - {name: Tenon, type: file, options: {path: /etc/tenon}}
