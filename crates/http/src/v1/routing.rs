//! The routes of exchanges and bindings.

use fanq_access::{Operation as Need, Target};
use fanq_client::types::{
    Binding, BindingQuery, ExchangeFields, ExchangeView, InCell, List, NewExchange, Nothing,
};
use fanq_cluster::Key;
use fanq_engine::Catalog;
use fanq_model::{Bind, DEFAULT_CELL, ExchangeInfo};
use fanq_service::Listing;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::views;
use crate::server::call::Call;
use crate::server::error::{Code, Handled};

/// Succeeds on the node that has the cell.
pub(super) async fn cell<'a>(call: &Call, given: &'a Option<String>) -> Handled<&'a str> {
    let name = given.as_deref().unwrap_or(DEFAULT_CELL);
    call.go_to(Some(Key::Name(name))).await?;
    Ok(name)
}

fn name(call: &Call) -> String {
    call.name("exchange").unwrap_or_default().into()
}

fn exchange(cell: &str, info: &ExchangeInfo) -> ExchangeView {
    let settings = ExchangeFields::of(info, |_| true);
    ExchangeView { name: info.name.clone(), cell: cell.into(), durable: info.durable, settings }
}

fn binding(cell: &str, bind: Bind) -> Binding {
    let plain = bind.plain_arguments();
    Binding {
        cell: Some(cell.into()),
        arguments_base64: plain.is_none().then(|| bind.base64_arguments()),
        arguments: plain.unwrap_or_default(),
        queue: (!bind.to_exchange).then(|| bind.destination.clone()),
        to_exchange: bind.to_exchange.then_some(bind.destination),
        exchange: bind.source,
        key: bind.key,
    }
}

/// What `items` finds in the catalog of the cell of this name, or of each.
async fn from_catalogs<T: Serialize + DeserializeOwned>(
    call: &Call,
    cell: Option<&str>,
    items: impl Fn(&str, Catalog) -> Vec<T>,
) -> Handled<Listing<T>> {
    match cell {
        Some(name) => call.caller.check(Need::GetCell, &Target::cell(name))?,
        None => call.caller.check_somewhere(Need::GetCell, None)?,
    }
    let share = async |cells| {
        let Listing { items: catalogs, missing } =
            call.service().catalogs(&call.caller, cells).await;
        Listing {
            items: catalogs.into_iter().flat_map(|(cell, it)| items(cell.name(), it)).collect(),
            missing,
        }
    };
    Ok(call.scatter().list(cell, share).await?)
}

pub(super) async fn list_exchanges(
    call: &Call,
    query: InCell,
    _: Nothing,
) -> Handled<List<ExchangeView>> {
    let items = |cell: &str, catalog: Catalog| {
        catalog.exchanges.iter().map(|it| exchange(cell, it)).collect()
    };
    Ok(views::list(from_catalogs(call, query.cell.as_deref(), items).await?, |one, other| {
        one.cell.cmp(&other.cell)
    }))
}

pub(super) async fn create_exchange(
    call: &Call,
    query: InCell,
    new: NewExchange,
) -> Handled<ExchangeView> {
    let (settings, cell) =
        (call.settings(&new.settings.0, &["name"])?, cell(call, &query.cell).await?);
    Ok(exchange(
        cell,
        &*call.service().create_exchange(&call.caller, cell, new.name, settings).await?,
    ))
}

pub(super) async fn show_exchange(call: &Call, query: InCell, _: Nothing) -> Handled<ExchangeView> {
    let cell = cell(call, &query.cell).await?;
    Ok(exchange(cell, &*call.service().exchange(&call.caller, cell, name(call)).await?))
}

pub(super) async fn change_exchange(
    call: &Call,
    query: InCell,
    fields: ExchangeFields,
) -> Handled<ExchangeView> {
    let (settings, cell) = (call.settings(&fields.0, &[])?, cell(call, &query.cell).await?);
    Ok(exchange(
        cell,
        &*call.service().update_exchange(&call.caller, cell, name(call), settings).await?,
    ))
}

pub(super) async fn delete_exchange(
    call: &Call,
    query: InCell,
    _: Nothing,
) -> Handled<ExchangeView> {
    let cell = cell(call, &query.cell).await?;
    Ok(exchange(cell, &*call.service().delete_exchange(&call.caller, cell, name(call)).await?))
}

pub(super) async fn list_bindings(
    call: &Call,
    query: BindingQuery,
    _: Nothing,
) -> Handled<List<Binding>> {
    let is_wanted = |bind: &Bind| {
        query.exchange.as_ref().is_none_or(|it| *it == bind.source)
            && query.queue.as_ref().is_none_or(|it| *it == bind.destination && !bind.to_exchange)
    };
    let items = |cell: &str, catalog: Catalog| {
        catalog.bindings.into_iter().filter(is_wanted).map(|it| binding(cell, it)).collect()
    };
    Ok(views::list(from_catalogs(call, query.cell.as_deref(), items).await?, |one, other| {
        one.cell.cmp(&other.cell)
    }))
}

pub(super) async fn create_binding(call: &Call, query: InCell, given: Binding) -> Handled<Binding> {
    set_binding(call, query, given, true).await
}

pub(super) async fn delete_binding(call: &Call, query: InCell, given: Binding) -> Handled<Binding> {
    set_binding(call, query, given, false).await
}

async fn set_binding(
    call: &Call,
    query: InCell,
    given: Binding,
    is_bound: bool,
) -> Handled<Binding> {
    let invalid = |why: String| Code::InvalidParameter.because(why);
    let (destination, to_exchange) = match (given.queue, given.to_exchange) {
        (Some(queue), None) => (queue, false),
        (None, Some(exchange)) => (exchange, true),
        _ => return Err(invalid("a binding needs either queue or toExchange".into()).into()),
    };
    let arguments = match given.arguments_base64 {
        Some(_) if !given.arguments.is_empty() => {
            Err("and argumentsBase64 do not go together; keep one".into())
        }
        Some(encoded) => Bind::decode_arguments(&encoded),
        None => Bind::encode_arguments(&given.arguments),
    };
    let arguments = arguments.map_err(|why| invalid(format!("arguments {why}")))?;
    let (bind, named) = (
        Bind { source: given.exchange, destination, to_exchange, key: given.key, arguments },
        given.cell.or(query.cell),
    );
    let cell = cell(call, &named).await?;
    Ok(binding(cell, call.service().set_binding(&call.caller, cell, bind, is_bound).await?))
}
