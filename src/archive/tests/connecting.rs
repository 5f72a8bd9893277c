//! What an administrator is told about a URL, a password or a certificate that is wrong.

use sandbox::{Authority, Port, Postgres};

use crate::archive::{address::Address, database::Database};

#[tokio::test]
async fn tls_is_verified_unless_the_url_says_otherwise_and_no_error_shows_the_password() {
    let (postgres, folder, closed) =
        (Postgres::start().unwrap(), tempfile::tempdir().unwrap(), Port::reserve().unwrap());
    let (url, password) = (postgres.url(), postgres.password());
    let right = postgres.authority().unwrap().into_bytes();
    let wrong = std::fs::read(Authority::create(folder.path(), "other").unwrap().cert()).unwrap();
    let by_name = url.replace("127.0.0.1", "localhost");
    for (url, authority, expected) in [
        (url.clone(), &right, "connected"),
        (url.clone(), &wrong, "its authority belongs in the Secret's key ca.crt"),
        (by_name.clone(), &right, "not valid for name"),
        (format!("{by_name}?sslmode=verify-ca&connect_timeout=60"), &right, "connected"),
        (format!("{url}?sslmode=require"), &wrong, "invalid peer certificate"),
        (format!("{url}?sslmode=prefer"), &wrong, "connected"),
        (format!("{url}?sslmode=disable"), &wrong, "connected"),
        (format!("{url}?sslmode=verify"), &right, "sslmode is none of"),
        (url.clone(), &b"no PEM".to_vec(), "needs a key ca.crt"),
        (url.replace(password, &format!("{password}x")), &right, "password authentication failed"),
        (url.replace("archiver", password), &right, "password authentication failed"),
        (url.replace(password, &format!("a@{password}")), &right, "percent-encoded"),
        (url.replace('@', "/"), &right, "percent-encoded"),
        (format!("{url}?{password}=1"), &right, "unknown option"),
        (format!("{url}s"), &right, "\"archives\" does not exist"),
        (format!("postgres://a:{password}@127.0.0.1:{}/a", closed.number), &right, "Connection refused"),
        (password.to_owned(), &right, "is not like postgres://"),
    ] {
        let database = Database::new(Address::new(&url, Some(authority.clone())).map_err(String::from));
        let outcome = database.begin().await.err().unwrap_or("connected".into());
        assert!(outcome.contains(expected) && !outcome.contains(password), "{url}: {outcome}");
    }
}
