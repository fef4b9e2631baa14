// The messages of the API, as protobuf-es generates them.
export * from "./gen/kedi/v1/approval_pb.js";
export * from "./gen/kedi/v1/approval_service_pb.js";
export * from "./gen/kedi/v1/event_pb.js";
export * from "./gen/kedi/v1/explanation_pb.js";
export * from "./gen/kedi/v1/failure_pb.js";
export * from "./gen/kedi/v1/hook_pb.js";
export * from "./gen/kedi/v1/program_pb.js";
export * from "./gen/kedi/v1/program_service_pb.js";
export * from "./gen/kedi/v1/run_pb.js";
export * from "./gen/kedi/v1/run_service_pb.js";
export * from "./gen/kedi/v1/tool_pb.js";
export * from "./gen/kedi/v1/tool_service_pb.js";
export * from "./gen/kedi/v1/type_pb.js";
