# Where the server finds desk.js.
tools:
  find_order:
    description: Look up an order by its number
    parameters: {number: string}
    http: {method: GET, url: "http://127.0.0.1:9000/orders/{number}", api_key_env: DESK_KEY}

remotes:
  payments: {grpc: "127.0.0.1:9001", api_key_env: DESK_KEY, timeout: 30s}

webhooks:
  - url: http://127.0.0.1:9000/webhooks
    events: [waiting, ended]
    secret_env: DESK_WEBHOOK_SECRET
