shop:
  target: dev
  outputs:
    dev:
      type: lakefeed
      root_path: "{{ env_var('LAKE', 'lake') }}"
      schema: marts
      threads: 2
