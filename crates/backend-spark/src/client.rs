//! One session on a Spark Connect server. Its calls block, and can be interrupted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::channel;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use planforge_backend::Interrupt;
use planforge_connect_proto::spark_connect_service_client::SparkConnectServiceClient;
use planforge_connect_proto::{
    self as proto, analyze_plan_request, analyze_plan_response, config_request, interrupt_request,
};
use planforge_ir::{Error, Result};
use planforge_memory::lock;
use tokio::runtime::{Builder, Runtime};
use tonic::metadata::{AsciiMetadataKey, MetadataMap};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Status, Streaming};
use tonic_types::StatusExt;
use uuid::Uuid;

use crate::address::{Address, invalid};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long to wait for the server to take note that we are done with something.
const FAREWELL: Duration = Duration::from_secs(1);

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|cause| Error::internal(format!("Cannot start a thread: {cause}.")))
}

#[derive(Debug)]
pub(crate) struct Client {
    pub address: Address,
    service: SparkConnectServiceClient<Channel>,
    headers: MetadataMap,
    session_id: String,
    /// What the server was last told, which is nothing before the first call.
    settings: Mutex<BTreeMap<String, String>>,
}

impl Client {
    /// Connects at its first call.
    pub fn new(address: Address) -> Result<Client> {
        let scheme = if address.uses_tls { "https" } else { "http" };
        let endpoint =
            Endpoint::from_shared(format!("{scheme}://{address}")).map_err(|_| invalid("has no valid host"))?;
        let mut endpoint =
            endpoint.connect_timeout(CONNECT_TIMEOUT).http2_adaptive_window(true).http2_max_header_list_size(1 << 20);
        if address.uses_tls {
            let secured = endpoint.tls_config(ClientTlsConfig::new().with_native_roots());
            endpoint =
                secured.map_err(|cause| Error::new("CONNECTION_FAILED", format!("Cannot set up TLS: {cause}.")))?;
        }
        let mut headers = MetadataMap::new();
        for (key, value) in &address.headers {
            let header =
                key.parse::<AsciiMetadataKey>().ok().zip(tonic::metadata::AsciiMetadataValue::try_from(value).ok());
            let (key, mut value) = header.ok_or_else(|| invalid("has a parameter that no header can hold"))?;
            value.set_sensitive(true);
            headers.insert(key, value);
        }
        let _context = runtime()?.enter();
        let service = SparkConnectServiceClient::new(endpoint.connect_lazy()).max_decoding_message_size(usize::MAX);
        Ok(Client { address, service, headers, session_id: Uuid::new_v4().to_string(), settings: Mutex::default() })
    }

    /// Another session on the same connection.
    pub fn sibling(&self) -> Client {
        let (address, service, headers) = (self.address.clone(), self.service.clone(), self.headers.clone());
        Client { address, service, headers, session_id: Uuid::new_v4().to_string(), settings: Mutex::default() }
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }

    fn identity(&self) -> (String, Option<proto::UserContext>) {
        (self.session_id.clone(), Some(proto::UserContext { user_id: self.address.user.clone(), ..Default::default() }))
    }

    fn wait<T: Send + 'static>(
        &self,
        interrupt: &Interrupt,
        call: impl Future<Output = Result<T, Status>> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = channel();
        let task = runtime()?.spawn(async move { sender.send(call.await).is_ok() });
        let outcome = interrupt.receive(&receiver).inspect_err(|_| task.abort())?;
        outcome
            .ok_or_else(|| Error::internal("A call to Spark ended without an answer."))?
            .map_err(|status| self.failure(&status))
    }

    /// Nothing is left to do if this fails, and the server forgets all in time.
    fn say_farewell<T: Send + 'static>(&self, call: impl Future<Output = T> + Send + 'static) {
        let (sender, receiver) = channel();
        if let Ok(runtime) = runtime() {
            runtime.spawn(async move { sender.send(call.await).is_ok() });
            let _ = receiver.recv_timeout(FAREWELL);
        }
    }

    /// Gives the session exactly these settings.
    pub fn configure(&self, wanted: &BTreeMap<String, String>) -> Result<()> {
        let mut known = lock(&self.settings);
        let changed = wanted.iter().filter(|(key, value)| known.get(*key) != Some(value));
        let pairs = Vec::from_iter(
            changed.map(|(key, value)| proto::KeyValue { key: key.clone(), value: Some(value.clone()) }),
        );
        let keys = Vec::from_iter(known.keys().filter(|key| !wanted.contains_key(*key)).cloned());
        let set = (!pairs.is_empty())
            .then_some(config_request::operation::OpType::Set(config_request::Set { pairs, silent: None }));
        let unset =
            (!keys.is_empty()).then_some(config_request::operation::OpType::Unset(config_request::Unset { keys }));
        for op_type in [set, unset].into_iter().filter(Option::is_some) {
            let ((session_id, user_context), operation) =
                (self.identity(), Some(config_request::Operation { op_type }));
            let request =
                self.request(proto::ConfigRequest { session_id, user_context, operation, ..Default::default() });
            let mut service = self.service.clone();
            self.wait(&Interrupt::default(), async move { service.config(request).await })?;
        }
        known.clone_from(wanted);
        Ok(())
    }

    pub fn analyze(&self, analyze: analyze_plan_request::Analyze) -> Result<Option<analyze_plan_response::Result>> {
        let ((session_id, user_context), mut service) = (self.identity(), self.service.clone());
        let request = self.request(proto::AnalyzePlanRequest {
            session_id,
            user_context,
            analyze: Some(analyze),
            ..Default::default()
        });
        Ok(self.wait(&Interrupt::default(), async move { service.analyze_plan(request).await })?.into_inner().result)
    }

    fn execution(&self, plan: proto::plan::OpType) -> Request<proto::ExecutePlanRequest> {
        let ((session_id, user_context), plan) = (self.identity(), Some(proto::Plan { op_type: Some(plan) }));
        let (operation_id, client_type) = (Some(Uuid::new_v4().to_string()), Some("planforge".to_owned()));
        self.request(proto::ExecutePlanRequest {
            session_id,
            user_context,
            operation_id,
            plan,
            client_type,
            ..Default::default()
        })
    }

    pub fn execute(self: &Arc<Self>, plan: proto::plan::OpType, interrupt: &Interrupt) -> Result<Responses> {
        let (request, mut service) = (self.execution(plan), self.service.clone());
        let unfinished = request.get_ref().operation_id.clone();
        let mut responses = Responses { client: self.clone(), interrupt: interrupt.clone(), stream: None, unfinished };
        let stream = self.wait(interrupt, async move { service.execute_plan(request).await });
        responses.stream = Some(stream.inspect_err(|_| responses.note_end())?.into_inner());
        Ok(responses)
    }

    /// Sends a command whose outcome does not matter.
    pub fn send(&self, command: proto::command::CommandType) {
        let command = proto::plan::OpType::Command(proto::Command { command_type: Some(command) });
        let (request, mut service) = (self.execution(command), self.service.clone());
        self.say_farewell(async move { service.execute_plan(request).await?.into_inner().message().await });
    }

    fn failure(&self, status: &Status) -> Error {
        let Some(info) = status.get_details_error_info() else {
            let class = if status.code() == Code::Unauthenticated { "UNAUTHENTICATED" } else { "CONNECTION_FAILED" };
            return Error::new(class, format!("The call to Spark at {} failed: {}", self.address, status.message()));
        };
        let message = status.message().split("; line ").next().unwrap_or_default();
        let own = message.split_once(planforge_sql::print::RAISED).and_then(|(_, rest)| rest.split_once(": "));
        let stated = message.strip_prefix('[').and_then(|rest| rest.split_once("] "));
        let (class, message) =
            own.or(stated).unwrap_or((info.metadata.get("errorClass").map_or("SPARK_FAILED", String::as_str), message));
        Error::new(interned(class), message.trim())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if !lock(&self.settings).is_empty() {
            let ((session_id, user_context), mut service) = (self.identity(), self.service.clone());
            let request = self.request(proto::ReleaseSessionRequest { session_id, user_context, ..Default::default() });
            self.say_farewell(async move { service.release_session(request).await });
        }
    }
}

/// An error's class is kept for good. Spark has some thousands.
fn interned(class: &str) -> &'static str {
    static CLASSES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut classes = lock(&CLASSES);
    if !class.chars().all(|own| own.is_ascii_uppercase() || own.is_ascii_digit() || "._".contains(own))
        || classes.len() > 10_000
    {
        return "SPARK_FAILED";
    }
    classes.get(class).copied().unwrap_or_else(|| {
        let class = class.to_owned().leak();
        classes.insert(class);
        class
    })
}

/// The responses to one operation. Dropping it before their end stops the operation.
pub(crate) struct Responses {
    client: Arc<Client>,
    interrupt: Interrupt,
    stream: Option<Streaming<proto::ExecutePlanResponse>>,
    /// The operation's id, while it may be running.
    unfinished: Option<String>,
}

impl Responses {
    /// Unless we were interrupted, the server has ended the operation itself.
    fn note_end(&mut self) {
        self.unfinished.take_if(|_| self.interrupt.check().is_ok());
    }
}

impl Iterator for Responses {
    type Item = Result<proto::ExecutePlanResponse>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut stream = self.stream.take()?;
        match self.client.wait(&self.interrupt, async move { Ok((stream.message().await?, stream)) }) {
            Ok((Some(response), rest)) => {
                self.stream = Some(rest);
                Some(Ok(response))
            }
            outcome => {
                self.note_end();
                outcome.err().map(Err)
            }
        }
    }
}

impl Drop for Responses {
    fn drop(&mut self) {
        let Some(id) = self.unfinished.take() else { return };
        let ((session_id, user_context), mut service) = (self.client.identity(), self.client.service.clone());
        let request = self.client.request(proto::InterruptRequest {
            session_id,
            user_context,
            interrupt_type: interrupt_request::InterruptType::OperationId.into(),
            interrupt: Some(interrupt_request::Interrupt::OperationId(id)),
            ..Default::default()
        });
        self.client.say_farewell(async move { service.interrupt(request).await });
    }
}
