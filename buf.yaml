version: v2
modules:
  - path: proto
  # Written by `go run ./internal/tools/protodeps`.
  - path: .protodeps
lint:
  use:
    - STANDARD
  except:
    # A call returns the resource itself, as in AIP-131, and so several may return the same one.
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
  ignore:
    - .protodeps
breaking:
  use:
    - FILE
  ignore:
    - .protodeps
