module plugins/word_count

go 1.21.0

require gitcode.com/JianFeeeee/homeagent-sdk v1.2.0
