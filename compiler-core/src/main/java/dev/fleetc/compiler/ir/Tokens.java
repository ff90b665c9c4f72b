package dev.fleetc.compiler.ir;

import com.google.common.base.CharMatcher;
import dev.fleetc.compiler.ErrorCode;
import dev.fleetc.compiler.ModelException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Supplier;

/** Reads the text form piece by piece. White space between the pieces means nothing. */
final class Tokens {
  private static final CharMatcher WORD =
      CharMatcher.inRange('a', 'z')
          .or(CharMatcher.inRange('A', 'Z'))
          .or(CharMatcher.inRange('0', '9'))
          .or(CharMatcher.is('_'))
          .precomputed();
  private static final CharMatcher LITERAL = WORD.or(CharMatcher.anyOf("+-.")).precomputed();

  private final String text;
  private int position;

  Tokens(String text) {
    this.text = text;
  }

  boolean atEnd() {
    while (position < text.length() && Character.isWhitespace(text.charAt(position))) {
      position++;
    }
    return position == text.length();
  }

  /** Whether this punctuation or this whole word comes next. */
  boolean sees(String token) {
    if (atEnd() || !text.startsWith(token, position)) {
      return false;
    }
    int end = position + token.length();
    return end == text.length()
        || !WORD.matches(text.charAt(end - 1))
        || !WORD.matches(text.charAt(end));
  }

  boolean accept(String token) {
    boolean seen = sees(token);
    position += seen ? token.length() : 0;
    return seen;
  }

  void expect(String token) {
    if (!accept(token)) {
      throw error("expected " + token);
    }
  }

  /** Letters, digits and underscores. */
  String word() {
    return run(WORD);
  }

  /** A word that may also hold signs and points. */
  String literal() {
    return run(LITERAL);
  }

  String string() {
    expect("\"");
    StringBuilder raw = new StringBuilder();
    for (char c = next(); c != '"'; c = next()) {
      if (c == '\\') {
        c = next();
        if (c == 'u') {
          c = (char) HexFormat.fromHexDigits("" + next() + next() + next() + next());
        }
      }
      raw.append(c);
    }
    return raw.toString();
  }

  /** Items between brackets, with commas between them. */
  <T> List<T> list(String open, String close, Supplier<T> item) {
    List<T> items = new ArrayList<>();
    expect(open);
    while (!accept(close)) {
      if (!items.isEmpty()) {
        expect(",");
      }
      items.add(item.get());
    }
    return List.copyOf(items);
  }

  String place() {
    return "line " + (1 + CharMatcher.is('\n').countIn(text.substring(0, position)));
  }

  static ModelException error(String message) {
    return new ModelException(ErrorCode.INVALID_MODEL, message, null);
  }

  private char next() {
    if (position == text.length()) {
      throw error("the text ends inside a string");
    }
    return text.charAt(position++);
  }

  private String run(CharMatcher characters) {
    if (atEnd() || !characters.matches(text.charAt(position))) {
      throw error("expected a name or a number");
    }
    int start = position;
    while (position < text.length() && characters.matches(text.charAt(position))) {
      position++;
    }
    return text.substring(start, position);
  }
}
