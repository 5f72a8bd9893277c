"""Waits for an Operation, or cancels it, with Google's long-running operations client.

    kubectl proxy &
    python longrunning.py wait namespaces/shop/operations/release-42

`kubectl proxy` supplies the cluster's address and your credentials.
"""

import argparse
import json
import sys
from functools import partial

from google.api_core import exceptions, operation, operations_v1
from google.auth.credentials import AnonymousCredentials
from google.protobuf import json_format, struct_pb2

ROUTE = "/apis/kube-operations.dev/v1/{name=namespaces/*/operations/*}"
HTTP_OPTIONS = {
    "google.longrunning.Operations.GetOperation": [
        {"method": "get", "uri": ROUTE + "/longrunning"}
    ],
    "google.longrunning.Operations.CancelOperation": [
        {"method": "post", "uri": ROUTE + "/cancel", "body": "*"}
    ],
    "google.longrunning.Operations.DeleteOperation": [
        {"method": "delete", "uri": ROUTE}
    ],
}


def future_of(server: str, name: str) -> operation.Operation:
    """Return the future that Google's own libraries give for a long-running call."""
    transport = operations_v1.OperationsRestTransport(
        host=server,
        credentials=AnonymousCredentials(),  # type: ignore[no-untyped-call]
        http_options=HTTP_OPTIONS,
    )
    client = operations_v1.AbstractOperationsClient(transport=transport)
    return operation.Operation(  # type: ignore[no-untyped-call]
        client.get_operation(name),
        refresh=partial(client.get_operation, name),
        cancel=partial(client.cancel_operation, name),
        result_type=struct_pb2.Struct,
        metadata_type=struct_pb2.Struct,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--server", default="http://127.0.0.1:8001")
    parser.add_argument("action", choices=["wait", "cancel"])
    parser.add_argument("name", help="namespaces/NAMESPACE/operations/NAME")
    args = parser.parse_args()

    future = future_of(args.server, args.name)
    progress = json_format.MessageToDict(future.metadata)
    print(json.dumps({"metadata": progress}), flush=True)
    if args.action == "cancel":
        future.cancel()  # type: ignore[no-untyped-call]
    try:
        result = future.result(timeout=None)  # type: ignore[no-untyped-call]
    except exceptions.GoogleAPICallError as error:
        failure = {"type": type(error).__name__, "message": error.message}
        print(json.dumps({"error": failure}))
        return 1
    print(json.dumps({"result": json_format.MessageToDict(result)}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
