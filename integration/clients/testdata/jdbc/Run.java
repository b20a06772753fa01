import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/**
 * Usage: Run URL [STATEMENT...]. Prints each result and a NUL. Without statements,
 * it sends a batch and browses the schema as DBeaver and Metabase do.
 */
public class Run {
    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection(args[0], "default", "")) {
            for (int i = 1; i < args.length; i++) {
                run(connection, args[i]);
            }
            if (args.length == 1) {
                special(connection);
            }
        }
    }

    static void run(Connection connection, String sql) {
        try (Statement statement = connection.createStatement()) {
            System.out.print(statement.execute(sql) ? text(statement.getResultSet()) : "\0");
        } catch (SQLException e) {
            System.err.println(e);
            System.out.print("error " + e.getErrorCode() + "\0");
        }
    }

    static void special(Connection connection) throws SQLException {
        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO d.sink VALUES (?, ?)")) {
            for (int i = 0; i < 100_000; i++) {
                insert.setLong(1, 1);
                insert.setString(2, "SYSTEM STOP VIEWS");
                insert.addBatch();
            }
            insert.executeBatch();
        }
        run(connection, "SELECT sum(n) FROM d.sink");
        DatabaseMetaData schema = connection.getMetaData();
        System.out.print(text(schema.getTables(null, "d", "%", null)));
        System.out.print(text(schema.getColumns(null, "d", "%", "%")));
        System.out.print(text(schema.getPrimaryKeys(null, "d", "t")));
        System.out.print(text(schema.getSchemas()));
    }

    static String text(ResultSet rows) throws SQLException {
        StringJoiner lines = new StringJoiner("\n", "", "\0");
        while (rows.next()) {
            StringJoiner values = new StringJoiner(" ");
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                values.add(rows.getString(i));
            }
            lines.add(values.toString());
        }
        return lines.toString();
    }
}
