//! Spark Connect's calls. Each finds its session, and does whatever can block on a thread of its own.

use std::sync::Arc;

use planforge::{Error, Result};
use planforge_connect_proto::add_artifacts_request::Payload;
use planforge_connect_proto::codec::STACK_BYTES;
use planforge_connect_proto::execute_plan_request::request_option::RequestOption;
use planforge_connect_proto::interrupt_request::Interrupt;
use planforge_connect_proto::release_execute_request::Release;
use planforge_connect_proto::spark_connect_service_server::SparkConnectService;
use planforge_connect_proto::*;
use planforge_memory::lock;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};
use uuid::Uuid;

use crate::artifacts::Upload;
use crate::failure::{contained, malformed, required, status};
use crate::operation::Operation;
use crate::sessions::{Client, Sessions};
use crate::{analysis, execution, settings};

type Answer<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Sessions>);

/// The key of a request's session. All requests have these fields, and no trait.
macro_rules! key {
    ($request:expr) => {
        (
            $request.user_context.as_ref().map(|user| user.user_id.clone()).unwrap_or_default(),
            $request.session_id.clone(),
        )
    };
}

/// A request's session, and the two ids that its answer repeats.
macro_rules! enter {
    ($service:expr, $request:expr) => {{
        let client = $service.0.enter(key!($request), $request.client_observed_server_side_session_id.as_deref());
        let client = client.map_err(status)?;
        let server_side_id = client.server_side_id.clone();
        (client, $request.session_id.clone(), server_side_id)
    }};
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T, Status> {
    let outcome = tokio::task::spawn_blocking(|| contained(work)).await;
    outcome.map_err(|_| Status::unavailable("The server is stopping."))?.map_err(status)
}

fn responses(operation: &Arc<Operation>, last_seen: Option<&str>) -> Answer<BoxStream<ExecutePlanResponse>> {
    Ok(Response::new(Box::pin(operation.attach(last_seen).map_err(status)?)))
}

#[tonic::async_trait]
impl SparkConnectService for Service {
    async fn execute_plan(&self, request: Request<ExecutePlanRequest>) -> Answer<BoxStream<ExecutePlanResponse>> {
        let request = request.into_inner();
        let (client, session_id, server_side_session_id) = enter!(self, request);
        let is_reattachable = request.request_options.iter().any(|option| {
            matches!(
                option.request_option,
                Some(RequestOption::ReattachOptions(ReattachOptions { reattachable: true }))
            )
        });
        let operation_id = request.operation_id.unwrap_or_else(|| Uuid::new_v4().to_string());
        let blank = ExecutePlanResponse { session_id, server_side_session_id, operation_id, ..Default::default() };
        let operation = Arc::new(Operation::new(blank, request.tags, is_reattachable));
        client.register(&operation).map_err(status)?;
        let (answer, own) = (responses(&operation, None), operation.clone());
        let work = move || own.finish(contained(|| execution::execute(&client, &own, &required(request.plan)?)));
        if let Err(cause) = planforge_ir::spawn_detached(std::thread::Builder::new().stack_size(STACK_BYTES), work) {
            operation.finish(Err(Error::internal(format!("Cannot start a thread: {cause}."))));
        }
        answer
    }

    async fn reattach_execute(
        &self,
        request: Request<ReattachExecuteRequest>,
    ) -> Answer<BoxStream<ExecutePlanResponse>> {
        let request = request.into_inner();
        let (client, ..) = enter!(self, request);
        let missing =
            || status(Error::new("INVALID_HANDLE.OPERATION_NOT_FOUND", "There is no operation with this id."));
        responses(&client.operation(&request.operation_id).ok_or_else(missing)?, request.last_response_id.as_deref())
    }

    async fn release_execute(&self, request: Request<ReleaseExecuteRequest>) -> Answer<ReleaseExecuteResponse> {
        let request = request.into_inner();
        let (client, id) = (self.0.find(&key!(request)), request.operation_id);
        match (&client, request.release) {
            (Some(client), Some(Release::ReleaseUntil(until))) => {
                client.operation(&id).iter().for_each(|operation| operation.release_until(&until.response_id));
            }
            (Some(client), _) => client.release(&id),
            (None, _) => {}
        }
        let server_side_session_id = client.map(|client| client.server_side_id.clone()).unwrap_or_default();
        Ok(Response::new(ReleaseExecuteResponse {
            session_id: request.session_id,
            server_side_session_id,
            operation_id: Some(id),
        }))
    }

    async fn interrupt(&self, request: Request<InterruptRequest>) -> Answer<InterruptResponse> {
        let request = request.into_inner();
        let (client, session_id, server_side_session_id) = enter!(self, request);
        let interrupted_ids = client.interrupt(|operation| match &request.interrupt {
            Some(Interrupt::OperationTag(tag)) => operation.tags.contains(tag),
            Some(Interrupt::OperationId(id)) => operation.id() == id,
            None => request.interrupt_type() == interrupt_request::InterruptType::All,
        });
        Ok(Response::new(InterruptResponse { session_id, server_side_session_id, interrupted_ids }))
    }

    async fn analyze_plan(&self, request: Request<AnalyzePlanRequest>) -> Answer<AnalyzePlanResponse> {
        let request = request.into_inner();
        let (client, session_id, server_side_session_id) = enter!(self, request);
        let result = blocking(move || analysis::analyze(&client, &required(request.analyze)?)).await?;
        Ok(Response::new(AnalyzePlanResponse { session_id, server_side_session_id, result: Some(result) }))
    }

    async fn config(&self, request: Request<ConfigRequest>) -> Answer<ConfigResponse> {
        let request = request.into_inner();
        let (client, session_id, server_side_session_id) = enter!(self, request);
        let pairs =
            blocking(move || settings::answer(&client, required(required(request.operation)?.op_type)?)).await?;
        Ok(Response::new(ConfigResponse { session_id, server_side_session_id, pairs, warnings: Vec::new() }))
    }

    async fn add_artifacts(&self, requests: Request<Streaming<AddArtifactsRequest>>) -> Answer<AddArtifactsResponse> {
        let (mut requests, mut response, mut upload) = (requests.into_inner(), AddArtifactsResponse::default(), None);
        while let Some(request) = requests.message().await? {
            let client;
            (client, response.session_id, response.server_side_session_id) = enter!(self, request);
            let summaries;
            (upload, summaries) = blocking(move || receive(&client, upload, required(request.payload)?)).await?;
            response.artifacts.extend(summaries);
        }
        Ok(Response::new(response))
    }

    async fn artifact_status(&self, request: Request<ArtifactStatusesRequest>) -> Answer<ArtifactStatusesResponse> {
        let request = request.into_inner();
        let (client, session_id, server_side_session_id) = enter!(self, request);
        let status = |name: String| {
            let exists = lock(&client.artifacts).contains(&name);
            (name, artifact_statuses_response::ArtifactStatus { exists })
        };
        let statuses = request.names.into_iter().map(status).collect();
        Ok(Response::new(ArtifactStatusesResponse { session_id, server_side_session_id, statuses }))
    }

    async fn release_session(&self, request: Request<ReleaseSessionRequest>) -> Answer<ReleaseSessionResponse> {
        let (request, sessions) = (request.into_inner(), self.0.clone());
        let key = key!(request);
        let closed = blocking(move || Ok(sessions.close(&key).map(|client| client.server_side_id.clone()))).await?;
        Ok(Response::new(ReleaseSessionResponse {
            session_id: request.session_id,
            server_side_session_id: closed.unwrap_or_default(),
        }))
    }

    async fn clone_session(&self, _: Request<CloneSessionRequest>) -> Answer<CloneSessionResponse> {
        Err(status(Error::not_implemented("`cloneSession`")))
    }

    async fn get_status(&self, _: Request<GetStatusRequest>) -> Answer<GetStatusResponse> {
        Err(status(Error::not_implemented("Asking for the status of operations")))
    }
}

type Received = (Option<Upload>, Vec<add_artifacts_response::ArtifactSummary>);

/// Takes one message of an upload. Gives any artifact that is still unfinished, and a summary of each that is not.
fn receive(client: &Client, unfinished: Option<Upload>, payload: Payload) -> Result<Received> {
    let chunks = match payload {
        Payload::Batch(batch) => batch.artifacts.into_iter().map(|own| (Upload::new(own.name, 1), own.data)).collect(),
        Payload::BeginChunk(first) => vec![(Upload::new(first.name, first.num_chunks), first.initial_chunk)],
        Payload::Chunk(chunk) => {
            vec![(unfinished.ok_or_else(|| malformed("a chunk belongs to no artifact")), Some(chunk))]
        }
    };
    let mut summaries = Vec::new();
    for (upload, chunk) in chunks {
        let mut upload = upload?;
        upload.add(required(chunk)?)?;
        if upload.missing_chunks > 0 {
            return Ok((Some(upload), summaries));
        }
        if upload.is_intact {
            lock(&client.artifacts).store(&upload)?;
        }
        summaries
            .push(add_artifacts_response::ArtifactSummary { name: upload.name, is_crc_successful: upload.is_intact });
    }
    Ok((None, summaries))
}
