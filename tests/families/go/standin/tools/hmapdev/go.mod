module gitcode.com/JianFeeeee/homeagent-sdk/tools/hmapdev

go 1.21.0
