version: v2
lint:
  use:
    - STANDARD
  except:
    # Calls return the resource itself where there is nothing to add, as Google's API guide advises.
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use:
    - FILE
