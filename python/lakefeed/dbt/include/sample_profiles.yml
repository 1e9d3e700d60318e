default:
  target: dev
  outputs:
    dev:
      type: lakefeed
      root_path: warehouse
      threads: 4
