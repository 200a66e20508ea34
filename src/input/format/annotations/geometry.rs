//! One text for a geometry's encoding, edges and coordinate reference system, however a writer spells them.

use arrow::datatypes::Schema;
use serde_json::Value;

use super::canonical::{brief, canonical};

/// Marks parameters that came from a Parquet logical type, where a missing CRS means the default and not an unknown
/// one.
pub(super) const HAS_DEFAULT_CRS: &str = "has_default_crs";
const DEFAULT_CRS: &str = "OGC:CRS84";

/// Describes a geometry column. `own` is the field's GeoArrow parameters, and `geo` its entry in GeoParquet's metadata.
pub(super) fn annotation(encoding: &str, own: &Value, geo: Option<&Value>, schema: &Schema) -> String {
    let crs = match geo {
        _ if !own["crs"].is_null() => crs(&own["crs"], schema),
        Some(entry) => entry.get("crs").map_or(Some(DEFAULT_CRS.into()), |named| crs(named, schema)),
        None => own.get(HAS_DEFAULT_CRS).map(|_| DEFAULT_CRS.into()),
    };
    let geo = geo.unwrap_or(&Value::Null);
    let mut text = match own["edges"].as_str().or(geo["edges"].as_str()).map(str::to_lowercase).as_deref() {
        None | Some("planar") => "geometry".to_string(),
        Some(edges) => format!("geography with {edges} edges"),
    };
    text += &crs.map_or(" of unknown CRS".into(), |crs| format!(" in {crs}"));
    if let Some(epoch) = geo["epoch"].as_f64() {
        text += &format!(" at epoch {epoch}");
    }
    if !encoding.eq_ignore_ascii_case("wkb") {
        text += &format!(" as {}", encoding.to_lowercase());
    }
    text
}

/// Names a coordinate reference system, as `AUTHORITY:CODE` if it has one. `None` if the definition says that it is
/// unknown.
fn crs(definition: &Value, schema: &Schema) -> Option<String> {
    let text = match definition {
        Value::Null => return None,
        Value::Object(_) => return Some(of_projjson(definition)),
        Value::String(text) => text.trim().to_string(),
        other => other.to_string(),
    };
    let text = text.strip_prefix("projjson:").and_then(|key| schema.metadata().get(key)).unwrap_or(&text);
    if let Ok(projjson @ Value::Object(_)) = serde_json::from_str(text) {
        return Some(of_projjson(&projjson));
    }
    let upper = text.to_uppercase();
    let parts: Vec<&str> = upper.trim_matches('"').split(':').collect();
    let is_word =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    Some(match parts[..] {
        [""] | ["0"] | ["SRID", "0"] => return None,
        ["SRID", code] | [code] if code.parse::<u32>().is_ok() => identifier("EPSG", code),
        [authority, code] | ["URN", "OGC", "DEF", "CRS", authority, _, code] if is_word(authority) && is_word(code) => {
            identifier(authority, code)
        }
        _ => of_wkt(&upper).unwrap_or_else(|| brief(text)),
    })
}

fn of_projjson(definition: &Value) -> String {
    let id = definition.get("id").unwrap_or(&definition["ids"][0]);
    if let (Some(authority), Some(code)) = (id["authority"].as_str(), id.get("code")) {
        return identifier(authority, code.to_string().trim_matches('"'));
    }
    let mut definition = definition.clone();
    definition.as_object_mut().map(|members| members.remove("$schema"));
    brief(&format!("{} {}", definition["name"].as_str().unwrap_or("PROJJSON"), canonical(&definition)))
}

/// Finds the identifier in well-known text. The whole system's comes last, and those of its parts are nested deeper.
fn of_wkt(text: &str) -> Option<String> {
    let (before, id) = text.strip_suffix("]]")?.rsplit_once('[')?;
    let keyword = before.rsplit(',').next()?.trim();
    let (authority, code) =
        id.split_once(',').filter(|_| matches!(keyword, "ID" | "AUTHORITY") && !id.contains(']'))?;
    Some(identifier(authority.trim_matches(['"', ' ']), code.trim_matches(['"', ' '])))
}

/// Writes `AUTHORITY:CODE`. EPSG:4326 becomes the default: they differ only in axis order, and these formats always put
/// longitude first.
fn identifier(authority: &str, code: &str) -> String {
    Some(format!("{authority}:{code}").to_uppercase()).filter(|name| name != "EPSG:4326").unwrap_or(DEFAULT_CRS.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crs_has_one_name() {
        let projjson = json!({"name": "Pseudo-Mercator", "id": {"authority": "EPSG", "code": 3857}});
        let schema = Schema::empty().with_metadata([("key", projjson.to_string())]);
        let name = |definition: Value| crs(&definition, &schema);
        let wkt = r#"PROJCRS["x",BASEGEOGCRS["y",ID["EPSG",4326]],ID["EPSG",3857]]"#;
        for text in ["epsg:3857", "srid:3857", "urn:ogc:def:crs:EPSG::3857", "projjson:key", wkt, &projjson.to_string()]
        {
            assert_eq!(name(text.into()).unwrap(), "EPSG:3857", "{text}");
        }
        assert_eq!(name(projjson).unwrap(), "EPSG:3857");
        assert_eq!([name("EPSG:4326".into()), name("srid:0".into())], [Some(DEFAULT_CRS.into()), None]);
        assert!(name(r#"PROJCRS["x",BASEGEOGCRS["y",ID["EPSG",4326]]]"#.into()).unwrap().starts_with("PROJCRS"));
        let custom = |meridian: i32| name(json!({"name": "x".repeat(99), "meridian": meridian}));
        assert_ne!(custom(1), custom(2));
    }
}
